from typolith_cli.main import main

main()

#!/bin/sh
# install.sh SERVICE PYTHON: install the wheel in dist/, with only the locked libraries that the service needs.
set -eu
service=$1 python=$2
cd "$(dirname "$0")/.."
PATH=$PWD/docker:$PATH

formats="geopandas ifclite-geom ifcopenshell pyogrio rasterio"
learners="imbalanced-learn lightgbm scikit-learn"
web="fastapi fastapi-offline httptools python-multipart uvicorn"
case $service in
  gateway) extra="" without="$formats $learners numba pyproj scipy shapely" ;;
  collector) extra="--extra snapshots" without="$learners $web" ;;
  ml | gpu) extra="--extra networks" without="$formats $web" ;;
  *) echo "Name a service: gateway, collector, ml or gpu." >&2; exit 2 ;;
esac

requirements=$(uv export --frozen --no-dev --no-emit-project --no-hashes --no-annotate --no-header \
  $extra $(printf -- '--prune %s ' $without))
if [ "$service" = gpu ]; then
  requirements=$(echo "$requirements" | sed 's/^tensorflow-cpu==/tensorflow[and-cuda]==/')
fi
echo "$requirements" | uv pip install --python "$python" --requirement -
uv pip install --python "$python" --no-deps dist/*.whl

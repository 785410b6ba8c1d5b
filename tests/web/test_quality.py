from playwright.sync_api import expect

from known_costs import past_job, workload
from service_kit import scripted


def test_the_page_sums_up_the_teams_jobs(page, live_team):
    page.get_by_role("link", name="Quality").click()
    expect(page.get_by_text("No finished jobs yet")).to_be_visible()
    for seconds, f1 in ((2, 0.5), (4, 0.7), (30, 0.8)):
        scripted.with_qoa(live_team.backend, live_team.name, past_job(workload(), ml=seconds, f1=f1))
    page.reload()
    expect(page.locator("tbody tr")).to_have_count(3)
    expect(page.locator(".facts dd")).to_have_text(["3", "5.0 s", "0.0014 USD", "0.70"])

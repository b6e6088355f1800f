"""Passing messages cover nothing."""

from tests.support.pilot import DEMO, dashboard


async def test_a_message_takes_a_line_and_the_cursor_stays_in_sight():
    async with dashboard(*DEMO, size=(80, 24)) as user:
        await user.press("2", "end")
        last, before = user.on, user.lines
        user.app.main.messages.add("[red]812 has started", "information", 0.5)
        await user.wait_for(" ▌ [red]812 has started")
        assert user.lines[-4].split()[0] == last
        assert user.lines[-2:] == before[-2:]
        await user.wait_for(lambda: "has started" not in user.text)


async def test_the_newest_messages_share_a_third_of_the_screen_and_none_is_shown_twice():
    async with dashboard(*DEMO, size=(80, 24)) as user:
        for number in (*range(20), 19):
            user.app.main.show_message(f"job {number} has ended")
        await user.wait_for("Job 19")
        assert [line for line in user.lines if "has ended" in line] == [
            f" ▌ Job {number} has ended" for number in range(12, 20)
        ]

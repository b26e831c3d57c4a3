import time


def wait_for(condition, seconds=60):
    """The condition's first true value."""
    give_up_at = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > give_up_at:
            raise TimeoutError("the condition never came true")
        time.sleep(0.02)
    return value

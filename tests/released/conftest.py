collect_ignore = ["project"]  # a user's tests, which test_released.py runs from their own folder

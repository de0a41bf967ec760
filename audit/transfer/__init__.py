"""Does a probe that was trained on one kind of item work on another?"""

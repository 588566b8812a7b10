"""Driving one Android phone over adb, and reading an app's screen."""

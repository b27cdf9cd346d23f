"""What the `ascend` and `emulator` backends share: the sources of `aicore/`, and their launches."""

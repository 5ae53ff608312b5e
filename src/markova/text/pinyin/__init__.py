"""A pinyin input method."""

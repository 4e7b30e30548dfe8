"""The backends that come with wmcore_lite."""

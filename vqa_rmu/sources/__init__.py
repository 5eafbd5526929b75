"""Bytes from anywhere: local files, HTTP, object stores, tar shards, and HLS or DASH playlists.

Nothing here decodes video. `source.open_source` is the entry point for a single file, and
`segments` joins the segments of a playlist.
"""

"""Where the bytes are: files, folders and archives, packed or not."""

"""What earlier releases stored, in today's shape. Nothing else asks how old a file is.

Files are upgraded in memory, as they are read. `manifest` upgrades what a study declared, `records`
a journal's lines, and `folders` does what needs other files of the folder.

Two releases wrote format 1. The first had fewer keys, no seals, and no checksums in its journals.
"""

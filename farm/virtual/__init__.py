"""A lab of virtual phones behind an ADB server, with a recommender whose truth is known.

The rest of the product sees a phone only through ADB, and this module's names otherwise.
"""

from farm.virtual.catalogue import VirtualPost, read_catalogue
from farm.virtual.faults import Condition, Fault, Harshness
from farm.virtual.lab import VirtualLab, without_posts
from farm.virtual.ledger import Impression, read_impressions
from farm.virtual.pictures import sample_captures
from farm.virtual.recommender import Platform, world_definition
from farm.virtual.screens.drawn import check_drawable

__all__ = [
    "Condition",
    "Fault",
    "Harshness",
    "Impression",
    "Platform",
    "VirtualLab",
    "VirtualPost",
    "check_drawable",
    "read_catalogue",
    "read_impressions",
    "sample_captures",
    "without_posts",
    "world_definition",
]

"""The campaign and inventory files, and the randomised plan made from them."""

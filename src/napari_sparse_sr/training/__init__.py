"""Making models from images, and scoring them."""

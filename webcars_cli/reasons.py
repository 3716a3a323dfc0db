"""Why an image is not kept: every word that the manifest's `reason` and `flaws` columns can hold."""

from enum import StrEnum


class Reason(StrEnum):
    # Not fetched
    PENDING = "pending"
    NOT_A_PHOTO = "not-a-photo"
    ROBOTS = "robots"
    OPTED_OUT = "opted-out"
    BAD_URL = "bad-url"
    NOT_DOWNLOADED = "not-downloaded"
    # Refused by a filter
    LICENSE = "license"
    TOO_SMALL = "too-small"
    # Flaws, which drop an image only under --drop
    BLURRY = "blurry"
    DARK = "dark"
    LIGHT = "light"
    TINY = "tiny"
    ODD_SHAPE = "odd-shape"
    LOW_INFORMATION = "low-information"
    WATERMARK = "watermark"
    # Failed for good
    NOT_FOUND = "not-found"
    FORBIDDEN = "forbidden"
    HTTP_ERROR = "http-error"
    REDIRECT_LOOP = "redirect-loop"
    TOO_LARGE = "too-large"
    EMPTY = "empty"
    NOT_A_PICTURE = "not-a-picture"
    CORRUPT = "corrupt"
    # Failed, and worth another try
    UNREACHABLE = "unreachable"
    TIMEOUT = "timeout"
    RATE_LIMITED = "rate-limited"
    SERVER_ERROR = "server-error"
    PRIVATE_ADDRESS = "private-address"
    MISSING = "missing"
    UNREADABLE = "unreadable"
    DAMAGED = "damaged"
    # Not judged
    UNSCORED = "unscored"
    TEST = "test"
    NEGATIVE = "negative"
    EXAMPLE = "example"
    REMOVED = "removed"
    # Excluded
    COPY = "copy"
    IN_REFERENCE = "in-reference"
    IN_TEST_SET = "in-test-set"
    BLANK = "blank"
    PLACEHOLDER = "placeholder"
    BEYOND_TOP = "beyond-top"
    # By the user's marks
    REJECTED = "rejected"
    LIKE_REJECTED = "like-rejected"
    # About the category without showing it
    INTERIOR = "interior"
    CLOSE_UP = "close-up"
    LOGO = "logo"
    DRAWING = "drawing"
    TOY = "toy"
    COLLAGE = "collage"
    TEXT = "text"
    ADVERT = "advert"
    PRODUCT = "product"
    PERSON = "person"
    DISH = "dish"
    PLACE = "place"
    # By the user's phrases and examples
    UNWANTED = "unwanted"
    NOT_AS_ASKED = "not-as-asked"
    # Something else
    OTHER_CATEGORY = "other-category"
    UNRELATED = "unrelated"
    ATYPICAL = "atypical"


NO_CONTENT = (Reason.BLANK, Reason.PLACEHOLDER)  # files that show nothing
PIXEL_FLAWS = (Reason.BLURRY, Reason.DARK, Reason.LIGHT, Reason.LOW_INFORMATION)
SHAPE_FLAWS = (Reason.TINY, Reason.ODD_SHAPE)
FLAWS = (*PIXEL_FLAWS, *SHAPE_FLAWS, Reason.WATERMARK)
LEAK = "leak"  # the issue of an image whose reason is `in-test-set`

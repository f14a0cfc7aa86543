class InputError(ValueError):
    """Data, a file or a setting that cannot be used. The message names the cause."""


class DamagedFileError(InputError):
    pass


class NotFittedError(InputError, AttributeError):
    pass

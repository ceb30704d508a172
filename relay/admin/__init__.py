from relay.admin import endpoints

__all__ = ["endpoints"]

"""`/api/v1`: the API with which an app manages its customers. It speaks the REST protocol of Svix."""

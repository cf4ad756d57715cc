"""A simulated dam and an embedded broker, to see the service work."""

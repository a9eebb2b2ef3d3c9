"""What a forecast is made of: series, alignment, features, networks, bundles and the runtime."""

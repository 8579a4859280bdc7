"""What every folder may use: settings, HTTP, downloads and the machine's cores."""

"""What every folder may use: settings, downloads and the machine's cores."""

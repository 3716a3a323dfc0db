"""What has been taken back or renamed: by the user, or by a source that was imported again."""

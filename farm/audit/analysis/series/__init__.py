"""`compare`: an effect over two or more audits, such as months, apps or countries."""

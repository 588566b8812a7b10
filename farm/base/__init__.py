"""What any program needs: errors, files, inputs and the terminal."""

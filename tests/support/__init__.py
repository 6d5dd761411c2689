"""What tests share: a project folder to run the installed commands in, scripted models, and built traces."""

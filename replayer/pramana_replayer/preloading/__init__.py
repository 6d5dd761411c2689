"""Imports an agent's libraries once for a whole corpus, without the agent being able to tell.

A fresh process shows what is imported, in which surroundings, and how each module comes out (`learner`). A server
imports the same, and is of no use unless they come out alike (`fork_server`). Each fork gets a library only as it asks
for it, and is given up if it asks otherwise than the fresh process did (`reserve`).
"""

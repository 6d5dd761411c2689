"""`--entry MODULE:NAME`: the program that hands a function or an application its recorded input."""

import click

from pramana_cli.commands import trace_delete, trace_erase, trace_list, trace_show

command = click.Group("trace", help="List, show, delete and erase traces.")
command.add_command(trace_list.command)
command.add_command(trace_show.command)
command.add_command(trace_delete.command)
command.add_command(trace_erase.command)

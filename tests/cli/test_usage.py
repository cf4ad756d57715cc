"""What the command line says before any command does its work."""

from click.testing import CliRunner

from streamnb.cli import main


def test_the_list_of_commands_cuts_no_summary_short():
    listed = CliRunner().invoke(main, ["--help"], terminal_width=78).output.split("Commands:")[1]
    assert "backup" in listed
    assert "..." not in listed


def test_a_password_with_no_account_is_not_passed_over(tmp_path):
    config = tmp_path / "site.yaml"
    config.write_text("stations: {dam: {sensors: {level: {}}}}")
    result = CliRunner().invoke(main, ["ack", str(config), "--password-file", "mine"])
    assert result.exit_code == 2
    assert "--password-file needs --username" in result.output

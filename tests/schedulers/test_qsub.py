"""Reading the arguments of qsub that PBS has kept."""

from cluster_tui.schedulers import qsub


def kept(*words):
    return qsub.kept_request(words, "/work", lambda flag: int(flag not in ("-h", "-V")))


def test_what_was_for_one_submission_is_not_repeated():
    attributes = "depend=afterok:5.head,group_list=lab,block=true"
    assert kept("-h", "-W", attributes, "-V", "job.sh").fields == {
        "extra": "-W group_list=lab -V",
        "dependency": "afterok:5.head",
        "script": "/work/job.sh",
        "arguments": "",
    }


def test_the_words_of_a_program_are_never_shell_text():
    found = kept("--", "/bin/echo", "a; touch hit")
    assert found.script == "#!/bin/sh\n/bin/echo 'a; touch hit'\n"
    assert found.doubt


def test_an_attribute_replaces_only_itself():
    earlier = [("-W", "group_list=lab"), ("-W", "umask=077")]
    assert qsub.without(earlier, [("-W", "umask=022")]) == earlier[:1]

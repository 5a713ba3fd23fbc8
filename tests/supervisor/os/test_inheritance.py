def test_closing_stops_near_the_last_open_descriptor_whatever_the_limit(run):
    source = """
        import os
        from supervisor._os import system
        system.set_descriptor_limit(20_000)
        os.dup2(1, 100), os.dup2(1, 50)
        close, ends = os.closerange, []
        os.closerange = lambda low, high: (ends.append(high), close(low, high))
        system.close_all_but({0, 1, 2, 50}, system.descriptors_end())
        print(sorted(system.open_descriptors()), max(ends) <= 256)
    """
    assert run(source) == "[0, 1, 2, 50] True"


def test_macos_never_loads_setproctitle(run):
    source = """
        import sys
        from supervisor._main.root import system
        sys.platform = "darwin"
        system.set_title("title")
        print("setproctitle" in sys.modules)
    """
    assert run(source) == "False"

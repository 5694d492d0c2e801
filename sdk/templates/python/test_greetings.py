import unittest

from greetings import greeting


class GreetingTest(unittest.TestCase):
    def test_greets_by_name(self):
        self.assertEqual(greeting("Ada"), "Hello, Ada!")

    def test_an_empty_name_is_an_error(self):
        with self.assertRaises(ValueError):
            greeting("")

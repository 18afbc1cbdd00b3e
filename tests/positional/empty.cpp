// Delete this file with the folder's first test.

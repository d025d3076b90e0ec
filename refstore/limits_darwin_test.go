package refstore_test

import "testing"

func mountTmpfs(t *testing.T, _ int) string {
	t.Skip("a small file system is mounted only on Linux")
	return ""
}

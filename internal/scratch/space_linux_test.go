package scratch

import (
	"path/filepath"
	"syscall"
	"testing"
)

func tmpfs(t *testing.T, size string) string {
	t.Helper()
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size="+size); err != nil {
		t.Skip("mounting a tmpfs needs root: ", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
	return dir
}

func TestThePlaceWithRoomIsChosen(t *testing.T) {
	docker, larger, roomy, vast := tmpfs(t, "64m"), tmpfs(t, "128m"), tmpfs(t, "2g"), tmpfs(t, "4g")
	missing := filepath.Join(docker, "missing")
	for name, c := range map[string]struct{ first, second, want string }{
		"the first has room":  {roomy, vast, roomy},
		"only the second has": {docker, roomy, roomy},
		"neither has":         {larger, docker, larger},
		"there is no first":   {missing, docker, docker},
	} {
		if got := choose(c.first, c.second); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

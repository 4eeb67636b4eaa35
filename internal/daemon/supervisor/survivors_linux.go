package supervisor

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/hangar-project/hangar/internal/daemon/home"
)

// findSurvivors returns them by group.
func findSurvivors(h home.Home) (map[string][]survivor, error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	found := map[string][]survivor{}
	for _, e := range entries {
		pid, err := strconv.Atoi(e.Name())
		if err != nil || pid == os.Getpid() {
			continue
		}
		m := readMark(pid)
		if m.Home != h {
			continue
		}
		p, err := adopt(pid, func() bool { return readMark(pid) == m })
		if errors.Is(err, errGone) {
			continue
		}
		if err != nil {
			return nil, err
		}
		found[m.Group] = append(found[m.Group], survivor{m, p})
	}
	return found, nil
}

// readMark returns the zero mark for a process that no supervisor of this user started.
func readMark(pid int) (m mark) {
	// A child's own children inherit the mark, but only the child leads a session.
	if session, err := unix.Getsid(pid); err != nil || session != pid {
		return m
	}
	path := fmt.Sprintf("/proc/%d/environ", pid)
	var stat unix.Stat_t
	if unix.Stat(path, &stat) != nil || int(stat.Uid) != os.Geteuid() {
		return m
	}
	environ, _ := os.ReadFile(path)
	for variable := range bytes.SplitSeq(environ, []byte{0}) {
		if value, ok := bytes.CutPrefix(variable, []byte(markPrefix)); ok && json.Unmarshal(value, &m) == nil {
			return m
		}
	}
	return mark{}
}

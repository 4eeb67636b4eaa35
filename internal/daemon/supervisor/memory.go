package supervisor

import (
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// freeMemory is what this process's children can still take: the least that the machine, and each
// control group above them, has left. What cannot be read sets no limit.
func freeMemory(root fs.FS) int64 {
	// number reads the one after a word, or with "" the first.
	number := func(file, word string) (int64, bool) {
		data, _ := fs.ReadFile(root, file)
		words := strings.Fields(string(data))
		at := slices.Index(words, word) + 1
		if at >= len(words) || at == 0 && word != "" {
			return 0, false
		}
		n, err := strconv.ParseInt(words[at], 10, 64)
		return n, err == nil
	}
	free := int64(math.MaxInt64)
	if kiB, ok := number("proc/meminfo", "MemAvailable:"); ok {
		free = kiB << 10
	}
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		own, unified := strings.CutPrefix(strings.TrimSpace(line), "0::")
		if !unified {
			continue
		}
		for dir := path.Join("sys/fs/cgroup", own); strings.HasPrefix(dir, "sys/fs/cgroup"); dir = path.Dir(dir) {
			if limit, limited := number(dir+"/memory.max", ""); limited {
				used, _ := number(dir+"/memory.current", "")
				idle, _ := number(dir+"/memory.stat", "inactive_file")
				active, _ := number(dir+"/memory.stat", "active_file")
				free = min(free, limit-used+idle+active)
			}
		}
	}
	return free
}

package supervisor

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
)

// keptLogs is how many rotated files each log has.
const keptLogs = 2

// RotatedLog is the nth newest rotated file of a log.
func RotatedLog(path string, n int) string { return fmt.Sprintf("%s.%d", path, n) }

// rotate copies and truncates, since the child keeps its descriptor. A line written between the
// two is lost.
func rotate(path string, limit int64) (bool, error) {
	if info, err := os.Stat(path); err != nil || info.Size() <= limit {
		return false, nil // no log, nothing to rotate
	}
	for n := keptLogs; n > 1; n-- {
		if err := os.Rename(RotatedLog(path, n-1), RotatedLog(path, n)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return false, err
		}
	}
	from, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return false, err
	}
	defer from.Close()
	to, err := os.OpenFile(RotatedLog(path, 1), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return false, err
	}
	_, err = io.Copy(to, from)
	// Truncate even if the copy failed: on a full disk that is what frees room.
	return true, errors.Join(err, from.Truncate(0), to.Close())
}

var (
	fatalLine  = regexp.MustCompile(`^(Error|error|panic|fatal error|hangar):|^F\d{4} |"command failed"|"level":"(fatal|panic)"`)
	klogHeader = regexp.MustCompile(`^[IWEF]\d{4} [\d:.]+ +\d+ \S+\] ("command failed" err=)?`)
)

// terminationMessageIn picks, from what a process logged after offset, the line that best says why it ended.
func terminationMessageIn(path string, offset int64) string {
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return ""
	}
	offset = max(offset, info.Size()-256<<10)
	tail, _ := io.ReadAll(io.NewSectionReader(f, offset, info.Size()-offset))
	return TerminationMessage(string(tail))
}

// TerminationMessage picks the line of a log that best says why its process ended.
func TerminationMessage(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	message := lines[len(lines)-1]
	for _, line := range slices.Backward(lines) {
		if fatalLine.MatchString(line) {
			message = line
			break
		}
	}
	return fmt.Sprintf("%.600s", strings.ToValidUTF8(klogHeader.ReplaceAllString(message, ""), "?"))
}

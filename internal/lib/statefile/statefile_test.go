package statefile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/hangar-project/hangar/internal/lib/statefile"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestFormats(t *testing.T) {
	if got := Must(statefile.Decode[[]string]([]byte(`{"format": 1, "data": ["kept"]}`)))(t); len(got) != 1 || got[0] != "kept" {
		t.Errorf("format 1 gave %v", got)
	}
	for record, want := range map[string]string{
		`{"format": 2, "data": {"another": "shape"}}`: "use the newer hangar",
		`{"data": []}`:      "names no format",
		`{"format": 1, "da`: "damaged",
	} {
		_, err := statefile.Decode[[]string]([]byte(record))
		ErrorContains(t, err, want)
	}
}

func TestAFailedWriteLeavesTheOldFileAndNothingElse(t *testing.T) {
	path := WriteFile(t, "record", "old")
	cutShort := io.MultiReader(strings.NewReader("half of the new"), iotest.ErrReader(errors.New("disk full")))
	ErrorContains(t, statefile.Stream(path, cutShort, statefile.Durable), "disk full")
	if content, entries := Must(os.ReadFile(path))(t), Must(os.ReadDir(filepath.Dir(path)))(t); string(content) != "old" || len(entries) != 1 {
		t.Errorf("the file holds %q, among %v", content, entries)
	}
}

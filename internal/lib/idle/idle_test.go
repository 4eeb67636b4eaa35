package idle

import (
	"runtime/debug"
	"testing"
)

var garbage []byte

func TestOnlyAQuietProgramIsTrimmed(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	const size = 32 << 20
	garbage = make([]byte, size)
	garbage = nil
	var tr trimmer
	if tr.check(); held() < size {
		t.Fatal("a busy program was trimmed")
	}
	if tr.check(); held() >= size {
		t.Fatalf("a quiet program still holds %d bytes", held())
	}
	before := read("/gc/cycles/forced:gc-cycles")
	if tr.check(); read("/gc/cycles/forced:gc-cycles") != before {
		t.Fatal("it collected with nothing to gain")
	}
}

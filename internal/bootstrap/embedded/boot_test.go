package embedded

import (
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
)

func TestPathsStayTextInTheBootUnit(t *testing.T) {
	text := BootUnit{home: "/home/a/100% \"x\"\nUser=root", user: true}.text("/opt/my tools/hangar", `/bin:/a\b`)
	Contains(t, string(text),
		`Environment="HANGAR_HOME=/home/a/100%% \"x\"\nUser=root" "PATH=/bin:/a\\b"`+"\n",
		`ExecStart="/opt/my tools/hangar" up --foreground`+"\n",
		"WantedBy=default.target")
}

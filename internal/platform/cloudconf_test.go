package platform

import "testing"

func TestAValueOfACloudConfStaysOneValue(t *testing.T) {
	var config CloudConf
	config.Section("Global")
	config.Set("unset", "")
	config.Set("password", "a\"b\\c #d\nca-file = /etc/passwd")
	if want := "[Global]\n" + `password = "a\"b\\c #d\nca-file = /etc/passwd"` + "\n"; string(config) != want {
		t.Errorf("have %q, want %q", config, want)
	}
}

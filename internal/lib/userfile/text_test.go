package userfile_test

import (
	"testing"

	"github.com/hangar-project/hangar/internal/lib/userfile"
	. "github.com/hangar-project/hangar/test/framework"
)

func TestText(t *testing.T) {
	for name, tc := range map[string]struct{ data, want, refusal string }{
		"an empty file is empty":               {},
		"one letter stays":                     {data: "a", want: "a"},
		"UTF-8 loses its mark":                 {data: "\ufeffgröße\r\n", want: "größe\n"},
		"joined files lose each mark":          {data: "\ufeffa\n\ufeffb", want: "a\nb"},
		"little-endian UTF-16 is decoded":      {data: "\xff\xfe\xf6\x00\r\x00\n\x00", want: "ö\n"},
		"big-endian UTF-16 is decoded":         {data: "\xfe\xff\x00\xf6\x00\n", want: "ö\n"},
		"UTF-16 with no mark is refused":       {data: "a\x00b\x00", refusal: "line 1 is not UTF-8"},
		"UTF-32 is refused":                    {data: "\xff\xfe\x00\x00a\x00\x00\x00", refusal: "line 1 is not UTF-8"},
		"Latin-1 is refused":                   {data: "a\ncaf\xe9", refusal: "line 2 is not UTF-8"},
		"Latin-1 behind a mark is refused too": {data: "\ufeffcaf\xe9", refusal: "line 1 is not UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := userfile.Text([]byte(tc.data))
			if tc.refusal != "" {
				ErrorContains(t, err, tc.refusal, "save the file as UTF-8")
			} else if err != nil || string(got) != tc.want {
				t.Errorf("got %q and %v, want %q", got, err, tc.want)
			}
		})
	}
}

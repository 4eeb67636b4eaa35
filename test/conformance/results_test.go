package conformance

import (
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/hangar-project/hangar/test/framework"
)

// A spec is a test case of Ginkgo's JUnit report.
type spec struct {
	Name    string  `xml:"name,attr"`
	Class   string  `xml:"classname,attr"`
	Status  string  `xml:"status,attr"`
	Seconds float64 `xml:"time,attr"`
	Failure *struct {
		Message string `xml:"message,attr"`
	} `xml:"failure"`
	Skipped *struct{} `xml:"skipped"`
}

// text is without the labels that the report adds.
func (s spec) text() string {
	text, _, _ := strings.Cut(strings.TrimPrefix(s.Name, "[It] "), " [Conformance]")
	return text + " [Conformance]"
}

func (s spec) pattern() string { return regexp.QuoteMeta(s.text()) }

type report struct {
	XMLName xml.Name `xml:"testsuites"`
	Suite   struct {
		Name     string `xml:"name,attr"`
		Tests    int    `xml:"tests,attr"`
		Failures int    `xml:"failures,attr"`
		Skipped  int    `xml:"skipped,attr"`
		Specs    []spec `xml:"testcase"`
	} `xml:"testsuite"`
}

// results has each conformance spec as it last ran, or as skipped if it never has.
func (r run) results(t *testing.T) (specs []spec) {
	byName := map[string]spec{}
	for _, file := range Must(filepath.Glob(filepath.Join(r.out, "part-*.xml")))(t) {
		var part report
		Check(t, xml.Unmarshal(Must(os.ReadFile(file))(t), &part))
		for _, s := range part.Suite.Specs {
			if _, seen := byName[s.Name]; strings.Contains(s.Name, " [Conformance]") && (!seen || s.Skipped == nil) {
				byName[s.Name] = s
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		specs = append(specs, byName[name])
	}
	return specs
}

// conclude writes one report for all runs, and fails unless each spec in focus has passed.
func (r run) conclude(t *testing.T) {
	var whole report
	all := &whole.Suite
	all.Name, all.Specs = "Kubernetes e2e suite", r.results(t)
	all.Tests = len(all.Specs)
	focus, asked := regexp.MustCompile(r.focus), 0
	for _, s := range all.Specs {
		if s.Skipped != nil {
			all.Skipped++
		} else if s.Status != "passed" {
			all.Failures++
		}
		if focus.MatchString(s.text()) {
			asked++
			if s.Status != "passed" {
				t.Errorf("%s: %s", s.Status, s.text())
			}
		}
	}
	if asked == 0 {
		t.Errorf("no spec matches %q", r.focus)
	}
	Check(t, os.WriteFile(filepath.Join(r.out, "junit_01.xml"), append([]byte(xml.Header), Must(xml.MarshalIndent(whole, "", "  "))(t)...), 0o644))
	fmt.Printf("of %d specs, %d have passed, %d have failed and %d have not run; see %s\n",
		all.Tests, all.Tests-all.Failures-all.Skipped, all.Failures, all.Skipped, r.out)
}

package bench

import (
	"encoding/xml"
	"fmt"
	"os"
	"testing"
	"time"

	. "github.com/hangar-project/hangar/test/framework"
)

type bar struct {
	label  string
	rounds Timings
	ours   bool
}

type svg struct {
	XMLName xml.Name `xml:"http://www.w3.org/2000/svg svg"`
	Width   int      `xml:"width,attr"`
	Height  int      `xml:"height,attr"`
	Font    string   `xml:"font-family,attr"`
	Size    int      `xml:"font-size,attr"`
	Rects   []rect   `xml:"rect"`
	Texts   []text   `xml:"text"`
}

type rect struct {
	X      int    `xml:"x,attr"`
	Y      int    `xml:"y,attr"`
	Width  int    `xml:"width,attr"`
	Height int    `xml:"height,attr"`
	Fill   string `xml:"fill,attr"`
}

type text struct {
	X     int    `xml:"x,attr"`
	Y     int    `xml:"y,attr"`
	Words string `xml:",chardata"`
}

func drawChart(b *testing.B, path, title string, bars []bar) {
	const margin, left, span, row = 12, 310, 380, 30
	chart := svg{Width: left + span + 70, Height: row*(len(bars)+1) + margin, Font: "sans-serif", Size: 14}
	chart.Rects, chart.Texts = []rect{{0, 0, chart.Width, chart.Height, "white"}}, []text{{margin, 22, title}}
	var longest time.Duration
	for _, one := range bars {
		longest = max(longest, one.rounds.Percentile(95))
	}
	for i, one := range bars {
		y, median, fill := row*(i+1)+6, one.rounds.Percentile(50), "#9aa5b1"
		if one.ours {
			fill = "#1f6feb"
		}
		tick := left + int(span*one.rounds.Percentile(95)/longest)
		chart.Rects = append(chart.Rects, rect{left, y, int(span * median / longest), 20, fill}, rect{tick, y, 2, 20, "black"})
		chart.Texts = append(chart.Texts, text{margin, y + 15, one.label}, text{tick + 8, y + 15, fmt.Sprintf("%.2f", median.Seconds())})
	}
	Check(b, os.WriteFile(path, append(Must(xml.MarshalIndent(chart, "", " "))(b), '\n'), 0o644))
}

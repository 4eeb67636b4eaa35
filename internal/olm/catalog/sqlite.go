package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ncruces/go-sqlite3"

	"github.com/hangar-project/hangar/internal/olm/bundle"
)

// readDatabase adds an index of the older kind.
func (c *Catalog) readDatabase(ctx context.Context, file, label string) error {
	file, err := filepath.Abs(file)
	if err != nil {
		return err
	}
	conn, err := sqlite3.OpenFlags((&url.URL{Scheme: "file", Path: file, RawQuery: "immutable=1"}).String(),
		sqlite3.OPEN_READONLY|sqlite3.OPEN_URI)
	if err == nil {
		defer conn.Close()
		conn.SetInterrupt(ctx)
		err = database{conn}.readInto(c)
	}
	if err != nil {
		return fmt.Errorf("%s: its SQLite index cannot be read: %w\n  make a file-based catalog of it with `opm migrate`",
			label, err)
	}
	return nil
}

type database struct{ conn *sqlite3.Conn }

// rows calls each with the columns of every row, as text.
func (db database) rows(query string, each func(row []string) error) error {
	statement, _, err := db.conn.Prepare(query)
	if err != nil {
		return err
	}
	defer statement.Close()
	for statement.Step() {
		row := make([]string, statement.ColumnCount())
		for i := range row {
			row[i] = statement.ColumnText(i)
		}
		if err := each(row); err != nil {
			return err
		}
	}
	return statement.Err()
}

func (db database) readInto(c *Catalog) error {
	err := db.rows(`SELECT name, default_channel FROM package`, func(row []string) error {
		if c.Packages[row[0]] != nil {
			return fmt.Errorf("the catalog already has the package %s", row[0])
		}
		p := c.pkg(row[0])
		p.Schema, p.DefaultChannel = packageSchema, row[1]
		return nil
	})
	if err != nil {
		return err
	}
	bundles, ranges, err := db.bundles()
	if err != nil {
		return err
	}
	// A bundle has a row for each of its edges. Those on the path down from a head are replaces, and the rest skips.
	return db.rows(`
		WITH RECURSIVE path(id, next) AS (
			SELECT entry_id, replaces FROM channel_entry WHERE depth = 0
			UNION SELECT e.entry_id, e.replaces FROM channel_entry e JOIN path ON e.entry_id = path.next)
		SELECT e.package_name, e.channel_name, e.operatorbundle_name, older.operatorbundle_name, e.entry_id IN (SELECT id FROM path)
		FROM channel_entry e LEFT JOIN channel_entry older ON older.entry_id = e.replaces ORDER BY 1, 2, 3, 4`,
		func(row []string) error {
			b, older := bundles[row[2]], row[3]
			if b == nil {
				return nil // a name that is only skipped
			}
			p := c.pkg(row[0])
			b.Package, p.Bundles[b.Name] = p.Name, b
			ch := p.channel(row[1])
			if n := len(ch.Entries); n == 0 || ch.Entries[n-1].Name != b.Name {
				ch.Entries = append(ch.Entries, Entry{Name: b.Name, SkipRange: ranges[b.Name]})
			}
			if e := &ch.Entries[len(ch.Entries)-1]; older != "" && row[4] == "1" {
				e.Replaces = older
			} else if older != "" && !slices.Contains(e.Skips, older) {
				e.Skips = append(e.Skips, older)
			}
			return nil
		})
}

// bundles returns them, and their skipRanges, by name.
func (db database) bundles() (bundles map[string]*Bundle, ranges map[string]string, err error) {
	bundles = map[string]*Bundle{}
	ranges = map[string]string{}
	err = db.rows(`SELECT name, bundlepath, skiprange, bundle FROM operatorbundle`, func(row []string) error {
		b := &Bundle{Schema: bundleSchema, Name: row[0], Image: row[1]}
		bundles[b.Name], ranges[b.Name] = b, row[2]
		for objects := json.NewDecoder(strings.NewReader(row[3])); objects.More(); {
			var object json.RawMessage
			if err := objects.Decode(&object); err != nil {
				return fmt.Errorf("the objects of %s: %w", b.Name, err)
			}
			b.Properties = append(b.Properties, bundle.NewProperty(bundle.ObjectProperty, bundle.ObjectData{Data: object}))
		}
		return nil
	})
	ofBundles := func(query string, add func(b *Bundle, first, second string) error) {
		if err == nil {
			err = db.rows(query, func(row []string) error {
				if b := bundles[row[0]]; b != nil {
					return add(b, row[1], row[2])
				}
				return nil
			})
		}
	}
	add := func(b *Bundle, p bundle.Property) error {
		if !json.Valid(p.Value) {
			return fmt.Errorf("a property %s of %s is not JSON", p.Type, b.Name)
		}
		if !slices.ContainsFunc(b.Properties, p.Equal) {
			b.Properties = append(b.Properties, p)
		}
		return nil
	}
	ofBundles(`SELECT operatorbundle_name, type, value FROM properties ORDER BY 1, 2, 3`,
		func(b *Bundle, kind, value string) error {
			return add(b, bundle.Property{Type: kind, Value: json.RawMessage(value)})
		})
	ofBundles(`SELECT operatorbundle_name, type, value FROM dependencies ORDER BY 1, 2, 3`,
		func(b *Bundle, kind, value string) error {
			need, err := bundle.FromDependency(bundle.Property{Type: kind, Value: json.RawMessage(value)})
			return errors.Join(err, add(b, need))
		})
	ofBundles(`SELECT operatorbundle_name, '', image FROM related_image ORDER BY 1, 3`,
		func(b *Bundle, name, image string) error {
			b.RelatedImages = append(b.RelatedImages, bundle.RelatedImage{Name: name, Image: image})
			return nil
		})
	return bundles, ranges, err
}

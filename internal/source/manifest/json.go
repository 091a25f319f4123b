package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	kjson "sigs.k8s.io/json"

	"github.com/daytwo-dev/daytwo/internal/object"
)

// jsonDocuments decodes a stream of JSON values, as jq and oc write them.
func jsonDocuments(name string, text []byte) ([]Document, error) {
	var docs []Document
	lines := lineCounter{text: text, line: 1}
	decoder := json.NewDecoder(bytes.NewReader(text))
	for {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return docs, nil
		}
		if err != nil {
			offset := len(text)
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				offset = int(syntax.Offset)
			}
			return nil, object.Faultf(name, lines.at(offset), "invalid JSON: %w", err)
		}
		start := int(decoder.InputOffset()) - len(raw)
		doc := Document{Line: lines.at(start)}
		if raw[0] != '{' && raw[0] != '[' {
			// Bare scalars need no punctuation between them, so the weight limit would not count them.
			return nil, object.Faultf(name, doc.Line, "invalid JSON: a value stands outside any object")
		}
		repeated, err := kjson.UnmarshalStrict(raw, &doc.Value, kjson.DisallowDuplicateFields)
		if err = errors.Join(err, errors.Join(repeated...)); err != nil {
			return nil, object.Faultf(name, doc.Line, "invalid JSON: %w", err)
		}
		for _, offset := range itemOffsets(raw) {
			doc.itemLines = append(doc.itemLines, lines.at(start+offset))
		}
		docs = append(docs, doc)
	}
}

// itemOffsets returns where the members of a List start.
func itemOffsets(raw []byte) []int {
	var list struct {
		Items []json.RawMessage `json:"items"`
	}
	if kjson.UnmarshalCaseSensitivePreserveInts(raw, &list) != nil {
		return nil
	}
	offsets := make([]int, 0, len(list.Items))
	end := 0
	for _, item := range list.Items {
		start := end + bytes.Index(raw[end:], item)
		offsets = append(offsets, start)
		end = start + len(item)
	}
	return offsets
}

// lineCounter turns ascending offsets into lines in one pass over the text.
type lineCounter struct {
	text         []byte
	offset, line int
}

func (c *lineCounter) at(offset int) int {
	offset = min(max(offset, c.offset), len(c.text))
	c.line += bytes.Count(c.text[c.offset:offset], []byte("\n"))
	c.offset = offset
	return c.line
}

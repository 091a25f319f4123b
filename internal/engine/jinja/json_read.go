package jinja

import (
	"encoding/json"
	"errors"
	"strings"
)

// jsonReader reads JSON token by token, to preserve key order and line numbers.
type jsonReader struct {
	*reader
	decoder *json.Decoder
	text    string
	// counted is the offset up to which newlines have been counted, and line is the line number there.
	line, counted int
}

func (r *reader) json(text string) (v Value, failure *Error) {
	j := &jsonReader{reader: r, decoder: json.NewDecoder(strings.NewReader(text)), text: text, line: 1}
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok {
		return nil, Errorf(r.at(j.lineAt(int(syntax.Offset))), "invalid JSON")
	}
	j.decoder.UseNumber()
	failure = r.attempt(func() { v, _ = j.value() })
	return v, failure
}

func (j *jsonReader) lineAt(offset int) int {
	j.line += strings.Count(j.text[j.counted:offset], "\n")
	j.counted = offset
	return j.line
}

func (j *jsonReader) token() (json.Token, int) {
	t, err := j.decoder.Token()
	j.must(err)
	j.tick(4)
	return t, j.lineAt(int(j.decoder.InputOffset()))
}

func (j *jsonReader) value() (Value, int) {
	j.enter()
	defer j.leave()
	token, line := j.token()
	switch t := token.(type) {
	case json.Number:
		if n, err := t.Int64(); err == nil {
			return n, line
		}
		f, _ := t.Float64()
		return f, line
	case string:
		if j.alloc(1, itemBytes+len(t)); j.templates && isTemplate(t) {
			return &lazy{pos: j.at(line), text: t}, line
		}
	case json.Delim:
		return j.collection(t, line), line
	}
	return token, line
}

func (j *jsonReader) collection(opener json.Delim, line int) Value {
	if opener == '[' {
		l := j.newList(line)
		for j.decoder.More() {
			item, line := j.value()
			j.addItem(l, item, line)
		}
		j.token()
		return l
	}
	d := j.newDict(line)
	for j.decoder.More() {
		key, line := j.token()
		text, _ := key.(string)
		j.alloc(len(text), 1)
		value, _ := j.value()
		j.addEntry(d, key, value, line)
	}
	j.token()
	return d
}

package jinja

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

// The plain scalars of YAML 1.1, as PyYAML resolves them.
var (
	yamlWords = map[string]Value{
		"": nil, "~": nil, "null": nil, "Null": nil, "NULL": nil,
		"yes": true, "Yes": true, "YES": true, "true": true, "True": true, "TRUE": true, "on": true,
		"On": true, "ON": true,
		"no": false, "No": false, "NO": false, "false": false, "False": false, "FALSE": false, "off": false,
		"Off": false, "OFF": false,
		".nan": math.NaN(), ".NaN": math.NaN(), ".NAN": math.NaN(),
	}
	yamlInt   = regexp.MustCompile(`^[-+]?(0b[01_]+|0x[[:xdigit:]_]+|0[0-7_]*|[1-9][\d_]*(:[0-5]?\d)*)$`)
	yamlFloat = regexp.MustCompile(
		`^([-+]?\d[\d_]*\.[\d_]*([eE][-+]\d+)?|\.\d[\d_]*([eE][-+]\d+)?|[-+]?\d[\d_]*(:[0-5]?\d)+\.[\d_]*|` +
			`[-+]?\.(inf|Inf|INF))$`)
	yamlTimestamp = regexp.MustCompile(
		`^\d{4}-(\d\d-\d\d|\d\d?-\d\d?([Tt]|[ \t]+)\d\d?:\d\d:\d\d(\.\d*)?([ \t]*(Z|[-+]\d\d?(:\d\d)?))?)$`)
)

// plainScalar converts an unquoted scalar to its type. Dates, and integers beyond 64 bits, stay strings.
func plainScalar(s string) Value {
	if v, ok := yamlWords[s]; ok {
		return v
	}
	if !strings.Contains("+-.0123456789", s[:1]) {
		return s
	}
	digits := strings.ReplaceAll(s, "_", "")
	isInt := yamlInt.MatchString(s)
	switch {
	case !isInt && !yamlFloat.MatchString(s):
	case strings.Contains(s, ":"):
		if f := sexagesimal(digits); !isInt || math.Abs(f) < 1<<53 {
			return pick[Value](isInt, int64(f), f)
		}
	case isInt:
		if n, err := strconv.ParseInt(digits, 0, 64); err == nil {
			return n
		}
	default:
		// Out of range, ParseFloat returns the infinity that Python would.
		f, _ := strconv.ParseFloat(strings.Replace(strings.ToLower(digits), ".inf", "inf", 1), 64)
		return f
	}
	return s
}

var kubectlFloat = regexp.MustCompile(`^[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$`)

func kubectlScalar(s string) Value {
	if n, err := strconv.ParseInt(s, 0, 64); err == nil {
		return n
	}
	if f, ok := parseFloat(s); ok && kubectlFloat.MatchString(s) {
		return f
	}
	return pick[Value](strings.Contains(s, ":"), s, plainScalar(s))
}

func sexagesimal(s string) (f float64) {
	for part := range strings.SplitSeq(strings.TrimLeft(s, "+-"), ":") {
		n, _ := parseFloat(part)
		f = f*60 + n
	}
	return pick(s[0] == '-', -f, f)
}

// readsAsString reports whether PyYAML would parse s, unquoted, as a string.
func readsAsString(s string) bool {
	return is[string](plainScalar(s)) && s != "=" && s != "<<" && !yamlInt.MatchString(s) &&
		!yamlTimestamp.MatchString(s)
}

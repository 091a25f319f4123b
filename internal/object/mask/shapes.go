package mask

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	blanks     = " \t"
	whitespace = " \t\r\n"
)

var privateKey = regexp.MustCompile(
	`(?s)-{4,5} ?BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)? ?-{4,5}(.*?)(?:-{4,5} ?END |\z)`)

var cryptHash = regexp.MustCompile(
	`(\$(?:[1567]|2[abxy]?|g?y|sha1|md5|apr1|argon2(?:id|i|d)|scrypt|pbkdf2[\w-]*)\$[\w./$=,+-]{6,}` +
		// As a shell script has it between double quotes.
		`|\\\$(?:[56y]|2[aby])\\\$(?:[\w./=]|\\\$){16,})`)

const (
	// sameCommand is what may stand between a command's name and one of its options, continued lines included.
	sameCommand = `\b(?:[^\n|;&]|\\\r?\n)*?[ \t]`
	argument    = `("[^"\n]*"|'[^'\n]*'|\S+)`
)

// shapes are the secrets that a pattern finds, as its first group.
var shapes = []struct {
	// hints are in lower case. Without one of them in the text, the slower pattern is not tried.
	hints   string
	pattern *regexp.Regexp
}{
	{"private", privateKey},
	// Password hashes: crypt(5), GRUB, and LDAP or htpasswd.
	{"$", cryptHash},
	{"grub.pbkdf2", regexp.MustCompile(`(grub\.pbkdf2\.[\w.]+)`)},
	{"sha} sha256} sha512} md5}", regexp.MustCompile(`\{S?(?:SHA(?:256|512)?|MD5)\}([\w+/=]{16,})`)},
	// Tokens with a recognizable prefix.
	{"eyj", regexp.MustCompile(`(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`)},
	{"sha256~ ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxb- xoxp- hvs.",
		regexp.MustCompile(`\b((?:sha256~|gh[pousr]_|github_pat_|glpat-|xox[bp]-|hvs\.)[\w-]{16,})`)},
	{"hooks.slack.com", regexp.MustCompile(`hooks\.slack\.com/services/([\w/]+)`)},
	{"bearer", regexp.MustCompile(`(?i)\bbearer[ \t]+([\w.~+/-]{16,}=*|[\w.~+/-]*\d[\w.~+/-]*=*)`)},
	// Base64 of gzip or zip data, as in Fleet's copy of an object.
	{"h4si uesdb", regexp.MustCompile(`\b((?:H4sI|UEsDB)[\w+/]{16,}=*)`)},
	// Data URLs, in which Ignition stores file contents.
	{"data:", regexp.MustCompile(`\bdata:[\w/+.=;-]*,([^\s"\\]+)`)},
	// Files and commands in which a password is identified only by its position.
	{"login", regexp.MustCompile(`\blogin[ \t]+\S+[ \t]+password[ \t]+(\S+)`)},
	{"md5 sha aes", regexp.MustCompile(`(?m)^\d+[ \t]+(?:MD5|SHA[\d-]*|AES\d+)[ \t]+(\S+)`)},
	{"psk", regexp.MustCompile(`:[ \t]*PSK[ \t]+"([^"\n]+)`)},
	{"passwd", regexp.MustCompile(`\b(?:echo|printf)[ \t]+([^|\n]+?)[ \t]*\|[ \t]*(?:sudo )?[\w/]*passwd\b`)},
	{"login sshpass", regexp.MustCompile(`\b(?:login|sshpass)` + sameCommand + `-p[ \t=]*` + argument)},
	{"curl", regexp.MustCompile(`\bcurl` + sameCommand + `(?:-[fksSLv]*[uU]|--(?:proxy-)?user)[ \t=]*` + argument)},
	{"curl", regexp.MustCompile(`\bcurl` + sameCommand + `(?:-x|--proxy)[ \t]+["']?([^\s:/"']+:[^\s/]\S*)@`)},
	{"proxy-user", regexp.MustCompile(`(?m)^proxy-user[ \t=]+"?([^\s:"]+:[^"\r\n]+)`)},
	{
		"iscsiadm",
		regexp.MustCompile(`\.auth\.password(?:_in)?[ \t]+(?:\\\r?\n[ \t]*)?(?:-v|--value)[ \t=]+` + argument),
	},
	{"ipmitool", regexp.MustCompile(`\bipmitool` + sameCommand + `-P[ \t]*` + argument)},
	{"mysql mariadb", regexp.MustCompile(`\b(?:mysql|mariadb)[a-z-]*` + sameCommand + `-p` + argument)},
	{"snmp", regexp.MustCompile(`\bsnmp[a-z]+` + sameCommand + `-[cAX][ \t]*` + argument)},
	{"community", regexp.MustCompile(`(?m)^[ \t]*(?:r[ow]community6?|trapcommunity)[ \t]+` + argument)},
	{"com2sec", regexp.MustCompile(`(?m)^[ \t]*com2sec6?[ \t][^\n]*[ \t](\S+)`)},
	{"createuser", regexp.MustCompile(`(?m)^[ \t]*createUser[ \t][^\n]*?\b(?:MD5|SHA[\d-]*)[ \t]+([^\r\n]+)`)},
	{"nmcli", regexp.MustCompile(`\bnmcli` + sameCommand + `(?:add|mod|modify)` + sameCommand +
		`[\w-]+\.(?:psk|[\w-]*password)[ \t]+` + argument)},
	{"chpasswd", regexp.MustCompile(`\bchpasswd[ \t]*<<<[ \t]*` + argument)},
	{"chpasswd", regexp.MustCompile(`\bchpasswd[ \t]*<<[^\n]*\n((?:[ \t]*[\w.-]+:[^\n]+\n?)+)`)},
	{"--password-stdin cryptsetup",
		regexp.MustCompile(
			`\b(?:echo|printf)[ \t]+([^|\n$]+?)[ \t]*\|(?:[^|\n;&]*--password-stdin|[ \t]*cryptsetup)\b`)},
	{"machine", regexp.MustCompile(`(?m)^machine[ \t]+\S+\s+password[ \t]+(\S+)\s+login\b`)},
	{"dhhc-1:", regexp.MustCompile(`\bDHHC-1:\d\d:([\w+/=]+)`)},
	// URL query parameters, as escaped in XML, in Go's JSON and inside another URL.
	{
		`&amp; \u0026`,
		regexp.MustCompile(`(?i)(?:&amp;|\\u0026)(?:sig|(?:x-amz-|x-goog-)?signature|key)=([^\s&"'<\\]+)`),
	},
	{"%3d", regexp.MustCompile(`(?i)%(?:3F|26)\w*(?:token|password|secret)%3D((?:[\w.~-]|%2[5BF]|%3D)+)`)},
	// Values on the line after their name: a registry's in JSON, and an HTTP header's in YAML.
	{`"auth" "password"`, regexp.MustCompile(`"(?:auth|password)"[ \t]*:[ \t]*\r?\n\s*"((?:[^"\\\n]|\\.)+)"`)},
	{"authorization:", regexp.MustCompile(`Authorization:\r?\n *- ((?:Basic|Bearer|token) [^\n]+)`)},
	// The headers that the kubelet sends for its static pods can have any name.
	{
		"staticpodurlheader",
		regexp.MustCompile(`staticPodURLHeader"?:[ \t]*(\{[^}]+\}|\r?\n(?: +[\w-]+:\r?\n(?: +- [^\n]*\n?)+)+)`),
	},
	// Go's URL parser mistakes a password that contains a slash for a port, and quotes it in the error.
	{"after", regexp.MustCompile(`invalid port \\*":([^"\\]*)\\*" after host`)},
}

// byShape finds the secrets in a message or a file.
func byShape(text string, file bool) *markedText {
	c := &markedText{text: text}
	lower := strings.ToLower(text)
	for _, shape := range shapes {
		for hint := range strings.SplitSeq(shape.hints, " ") {
			if strings.Contains(lower, hint) {
				for _, match := range shape.pattern.FindAllStringSubmatchIndex(text, -1) {
					c.hideLines(match[2], match[3])
				}
				break
			}
		}
	}
	c.hideUserInfo()
	(&settings{markedText: c, file: file, fields: secretFieldsIn(lower)}).scan()
	c.hideEncoded()
	return c
}

// hideUserInfo hides the user and password of each URL. The user is hidden too, as it is often a token.
func (c *markedText) hideUserInfo() {
	at := 0
	for piece := range strings.SplitSeq(c.text, "://") {
		if at > 0 && !strings.HasPrefix(piece, "git@") {
			c.hideLines(at, at+userInfoEnd(c.text[max(at-40, 0):at-len("://")], piece))
		}
		at += len(piece) + len("://")
	}
}

// userInfoEnd returns the length of the credentials at the start of rest, the text after "://". People leave /, @ and
// spaces unescaped in passwords, so the credentials extend to the last @ that can belong to the URL.
func userInfoEnd(before, rest string) int {
	rest = rest[:indexAnyFrom(rest, 0, "\r\n")]
	colon := indexAnyFrom(rest, 0, " \t/:")
	if byteAt(rest, colon) != ':' || rest[0] == '[' {
		return lastAt(rest[:colon])
	}
	if quote := byteAt(before, len(strings.TrimRight(before, "abcdefghijklmnopqrstuvwxyz5"))-1); isQuote(quote) {
		if end := lastAt(rest[:indexAnyFrom(rest, 0, string(quote))]); end > 0 {
			return end
		}
	}
	port := skipAny(rest, colon+1, "0123456789")
	isPort := port > colon+1 && (port == len(rest) || strings.IndexByte(" \t/,;)\"'\\", rest[port]) >= 0)
	if isPort && !strings.Contains(strings.ToLower(before), "proxy") {
		rest = rest[:indexAnyFrom(rest, 0, " \t,\"")]
	}
	return lastAt(rest)
}

// lastAt returns the index of the last @ that does not start an image digest, or 0.
func lastAt(text string) int {
	for {
		at := strings.LastIndexByte(text, '@')
		if at < 0 || !strings.HasPrefix(text[at:], "@sha256:") && !strings.HasPrefix(text[at:], "@sha512:") {
			return max(at, 0)
		}
		text = text[:at]
	}
}

// hideProxyUser hides the credentials in the part of the text that is a proxy's address, with or without a scheme.
func (c *markedText) hideProxyUser(from, to int) {
	address := c.text[from:to]
	end := lastAt(address)
	if scheme, _, ok := strings.Cut(address[:end], "://"); ok && !strings.Contains(scheme, ":") {
		c.hideLines(from+len(scheme)+len("://"), from+end)
	} else if strings.Contains(address[:end], ":") {
		c.hideLines(from, from+end)
	}
}

// hideEncoded hides base64 that decodes to a text with a secret in it.
func (c *markedText) hideEncoded() {
	const shortest, wrapped = 16, 60
	inAlphabet := func(b byte) bool { return isAlphanumeric(b) || b == '+' || b == '/' }
	for i := 0; i < len(c.text); i++ {
		from := i
		for line := i; inAlphabet(byteAt(c.text, i)); {
			if i++; i-line >= wrapped && (i-line)%4 == 0 && strings.IndexByte("\r\n", byteAt(c.text, i)) >= 0 {
				i = skipAny(c.text, i, whitespace)
				line = i
			}
		}
		if i-from < shortest {
			continue
		}
		// The error is ignored, as the part that decodes is enough to check for secrets.
		data, _ := base64.RawStdEncoding.DecodeString(strings.Join(strings.Fields(c.text[from:i]), ""))
		head := data[:min(len(data), shortest)]
		isBinary := slices.ContainsFunc(head, func(b byte) bool { return b < '\t' || b >= utf8.RuneSelf })
		if !isBinary && byShape(string(data), true).hidden != nil {
			c.hideLines(from, skipAny(c.text, i, "="))
		}
	}
}

package checkout

import (
	"regexp"
	"strings"
)

// urlParts takes apart scheme://user@host:port/path?query and user@host:path.
var urlParts = regexp.MustCompile(
	`^(?:git::)?(?:[a-zA-Z][\w+.-]*://)?(?:[^?#]*@)?([^/:?#]*)(?::\d+(?:/|$)|:|/|$)([^?#]*)`)

// NormalizeURL returns a repository's host and path. It is the same over HTTPS and SSH, and holds no credentials.
func NormalizeURL(url string) string {
	parts := urlParts.FindStringSubmatch(strings.TrimSpace(url))
	if parts == nil {
		return ""
	}
	return strings.ToLower(strings.TrimSuffix(strings.TrimSuffix(parts[1]+"/"+strings.TrimLeft(parts[2], "/"), "/"),
		".git"))
}

web_domain: example.test

web_url: "https://{{ web_domian }}"

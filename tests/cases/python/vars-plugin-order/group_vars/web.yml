early: file
late: file

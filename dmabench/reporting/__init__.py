"""Results as people and CI servers read them: terminal text, Markdown, JUnit and HTML."""

"""The words of a drafted README. All but the English are model-translated."""

_LANGUAGES = ("en", "zh-TW", "ja", "de", "fr", "es")

_ROWS = {
    "version": ("Version", "版本", "バージョン", "Version", "Version", "Versión"),
    "languages": ("Languages", "程式語言", "言語", "Sprachen", "Langages", "Lenguajes"),
    "frameworks": (
        "Frameworks",
        "框架",
        "フレームワーク",
        "Frameworks",
        "Frameworks",
        "Frameworks",
    ),
    "layout": ("Layout", "目錄結構", "ディレクトリ構成", "Aufbau", "Arborescence", "Estructura"),
    "files": ("files", "檔案數", "ファイル数", "Dateien", "fichiers", "archivos"),
    "commands": ("Commands", "指令", "コマンド", "Befehle", "Commandes", "Comandos"),
    "install": ("Install", "安裝", "インストール", "Installieren", "Installer", "Instalar"),
    "build": ("Build", "建置", "ビルド", "Bauen", "Compiler", "Compilar"),
    "test": ("Test", "測試", "テスト", "Testen", "Tester", "Probar"),
    "lint": (
        "Lint",
        "程式碼檢查",
        "静的解析",
        "Code prüfen",
        "Vérifier le code",
        "Revisar el código",
    ),
    "run": ("Run", "執行", "実行", "Starten", "Lancer", "Ejecutar"),
    "entry_points": (
        "Entry points",
        "進入點",
        "エントリーポイント",
        "Einstiegspunkte",
        "Points d'entrée",
        "Puntos de entrada",
    ),
    "endpoints": ("Endpoints", "端點", "エンドポイント", "Endpunkte", "Routes", "Rutas"),
    "dependencies": (
        "Dependencies",
        "相依套件",
        "依存パッケージ",
        "Abhängigkeiten",
        "Dépendances",
        "Dependencias",
    ),
    "dev_dependencies": (
        "Development dependencies",
        "開發用相依套件",
        "開発用の依存パッケージ",
        "Abhängigkeiten für die Entwicklung",
        "Dépendances de développement",
        "Dependencias de desarrollo",
    ),
    "more": ("{} more", "另有 {} 項", "ほか {} 件", "{} weitere", "{} de plus", "{} más"),
    "labelled": ("{}: {}", "{}：{}", "{}：{}", "{}: {}", "{}\u00a0: {}", "{}: {}"),
}

PHRASES = {
    language: {key: row[column] for key, row in _ROWS.items()}
    for column, language in enumerate(_LANGUAGES)
}
